import os
from contextlib import closing

import pg8000


def query(sql, *values):
    """Runs one statement, and returns its rows."""
    settings = {"host": os.environ["DATABASE_HOST"], "user": "postgres", "password": os.environ["DATABASE_PASSWORD"]}
    with closing(pg8000.connect(**settings)) as connection:
        cursor = connection.cursor()
        cursor.execute(sql, values)
        rows = cursor.fetchall() if cursor.description else []
        connection.commit()
        return rows
