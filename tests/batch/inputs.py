"""Two rows, in the forms that the tests of reading share."""

import json

import openpyxl
import pyarrow
import pyarrow.feather
import pyarrow.parquet

from schemadecode.batch.readers.documents import Reading

CLEAN = [("a", 'Café, "open"; late'), ("b", "two\nlines {id}")]
OBJECTS = [{"id": name, "text": text} for name, text in CLEAN]
CSV = 'id,text\na,"Café, ""open""; late"\nb,"two\nlines {id}"\n'
JSONL = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in OBJECTS)


def read(path, **settings):
    return [(each.id, each.fault or each.text) for each in Reading(**settings).documents(path)]


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def save(path, rows):
    """In the format that the name gives."""
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pyarrow.Table.from_pylist(rows)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
    elif path.suffix == ".feather":
        pyarrow.feather.write_feather(table, path)
    elif path.suffix == ".arrow":
        with pyarrow.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table)
    elif path.suffix == ".xlsx":
        save_workbook(path, Rows=[list(rows[0]), *(list(row.values()) for row in rows)])
    elif path.suffix == ".csv":
        table.to_pandas().to_csv(path, index=False)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows))
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
