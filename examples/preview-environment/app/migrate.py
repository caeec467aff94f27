from database import query

query("create table if not exists entries (id serial primary key, text text not null)")
