"""The FTS5 tables. The index file has all three, and each search shard has one for output."""

TITLES, PROSE, OUTPUT = "search_titles", "search_prose", "search_output"


def create_sql(table: str, keeps_text: bool = False) -> str:
    options = "columnsize=0, tokenize='unicode61 remove_diacritics 2'"
    content = "" if keeps_text else "content='', "
    return f"CREATE VIRTUAL TABLE {table} USING fts5(text, {content}{options})"


def configure_sql(table: str) -> str:
    """Takes an option's name and its value."""
    return f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)"


def add_sql(table: str) -> str:
    return f"INSERT INTO {table} (rowid, text) VALUES (?, ?)"
