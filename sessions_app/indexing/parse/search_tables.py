"""The FTS5 tables. Each search shard has one, for output.

The index file has one for titles, and for each range of entry ids one for prose and one for output.
Erasing a word means rewriting its table, so the ranges keep that from growing with the history.
"""

TITLES, PROSE, OUTPUT = "search_titles", "search_prose", "search_output"
IDS_PER_TABLE = 2**16
# Takes PROSE or OUTPUT, and gives the names of their tables in the index file.
TABLES_SQL = "SELECT name FROM sqlite_master WHERE name GLOB ? || '_*[0-9]'"


def table_of(kind: str, entry_id: int) -> str:
    """`kind` is PROSE or OUTPUT."""
    return f"{kind}_{entry_id // IDS_PER_TABLE}"


def can_hold(table: str, first_id: int, last_id: int) -> bool:
    return first_id // IDS_PER_TABLE <= int(table.rpartition("_")[2]) <= last_id // IDS_PER_TABLE


def create_sql(table: str, keeps_text: bool = False) -> str:
    options = "columnsize=0, tokenize='unicode61 remove_diacritics 2'"
    content = "" if keeps_text else "content='', "
    return f"CREATE VIRTUAL TABLE {table} USING fts5(text, {content}{options})"


def configure_sql(table: str) -> str:
    """Takes an option's name and its value."""
    return f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)"


def add_sql(table: str) -> str:
    return f"INSERT INTO {table} (rowid, text) VALUES (?, ?)"
