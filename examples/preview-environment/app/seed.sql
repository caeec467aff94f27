create table if not exists products (id int primary key, name text not null, cents int not null);
create table if not exists orders (id int primary key, product int not null references products, quantity int not null);

insert into products values (1, 'Enamel mug', 1200), (2, 'Field notebook', 850), (3, 'Brass compass', 3400)
on conflict do nothing;

insert into orders select n, 1 + n % 3, 1 + n % 5 from generate_series(1, 100000) as n
on conflict do nothing;
