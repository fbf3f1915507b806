"""One ordered list of steps builds every database, new or old. A step commits together with its record."""

from pathlib import Path

from observer.store.sql import Sql, StoreError

STEPS = Path(__file__).with_name("migrations")


async def missing_steps(sql: Sql) -> list[Path]:
    """Refuses a database that a newer observer has migrated."""
    steps = sorted(STEPS.glob("*.sql"))
    started = await sql.value("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'")
    applied = set(await sql.column("SELECT name FROM migrations")) if started else set()
    if unknown := applied - {step.stem for step in steps}:
        raise StoreError(
            f"The database was written by a newer observer (step {max(unknown)}), and is left as it is. "
            "Install the newer version."
        )
    return [step for step in steps if step.stem not in applied]


async def migrate(sql: Sql) -> None:
    """Only for the holder of the lock."""
    for step in await missing_steps(sql):
        try:
            await sql.script(
                f"""BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY);
                {step.read_text(encoding="utf-8")};
                INSERT INTO migrations VALUES ('{step.stem}');
                COMMIT;"""
            )
        except BaseException:
            await sql.connection.rollback()
            raise
