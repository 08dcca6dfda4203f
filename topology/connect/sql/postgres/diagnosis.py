"""Finds the bad rows of a refused upsert, whose error names none, by trying each inside the server."""

import json

from psycopg.sql import quote as literal

from topology.connect.sql import statements
from topology.connect.sql.postgres import copy
from topology.connect.sql.postgres.session import Session, is_about_a_row, reason_for
from topology.connect.sql.tables import Load, Refusals

# A DO block takes no parameters and returns nothing, so both go through settings of the transaction.
_BLOCK = """
#variable_conflict use_column
DECLARE "topology row" record; faults json[] = '{{}}'; detail text;
BEGIN
    FOR "topology row" IN SELECT * FROM unnest({arrays}) WITH ORDINALITY AS given ({names}, number) LOOP
        BEGIN
            {upsert};
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
            faults = array_append(faults, json_build_array("topology row".number, SQLSTATE, SQLERRM, detail));
            EXIT WHEN left(SQLSTATE, 2) IN ('40', '55');
        END;
    END LOOP;
    PERFORM set_config('topology.faults', to_json(faults)::text, true);
END
"""


def find_refused(session: Session, load: Load) -> Refusals:
    """It needs an open transaction, which must then be rolled back. A deadlock or a lock ends the search."""
    names = [f"c{at}" for at in range(len(load.columns))]
    for name, array in zip(names, copy.arrays(load), strict=True):
        session.run("SELECT length(set_config($1, $2, true))", f"topology.{name}", array)
    row = copy.casts(load, '"topology row".')
    arrays = ", ".join(f"current_setting('topology.{name}')::text[]" for name in names)
    block = _BLOCK.format(
        arrays=arrays, names=", ".join(names), upsert=statements.insert(load, f"SELECT {row}")
    )
    session.run(f"DO {literal(block)}")
    [[faults]] = session.run("SELECT current_setting('topology.faults')")
    return {
        load.places[number - 1]: reason_for(state, message, detail)
        for number, state, message, detail in json.loads(faults)
        if is_about_a_row(state)
    }
