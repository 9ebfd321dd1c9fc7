"""Made-up prompts for SQL and CSV, each with a judge that reads the answer with sqlite3 or csv."""

import csv
import io
import random
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple


class Task(NamedTuple):
    prompt: str
    is_right: Callable[[str], bool]


_NAMES = ["Amara", "Jonas", "Mei", "Rosa", "Tom", "Ivan", "Lena", "Omar", "Sara", "Paul", "Nina", "Hugo"]
_CITIES = ["Oslo", "Lima", "Cairo", "Leeds"]
# A table, its label, its kind with the values of that, and two numbers.
_TABLES = [
    ("employees", "name", "department", ["Sales", "Legal", "Design"], "salary", "age"),
    ("products", "title", "category", ["Tools", "Toys", "Food"], "price", "stock"),
    ("books", "title", "genre", ["Crime", "Poetry", "Travel"], "pages", "copies"),
    ("flights", "code", "origin", _CITIES[:3], "distance", "seats"),
    ("students", "name", "course", ["Law", "Art", "Physics"], "score", "absences"),
    ("orders", "customer", "status", ["open", "paid", "lost"], "total", "quantity"),
]
_QUESTIONS = [
    ("List the {l} of all {t} whose {a} is greater than {n}.", "SELECT {l} FROM {t} WHERE {a} > {n}"),
    ("Count the {t} whose {k} is '{v}'.", "SELECT COUNT(*) FROM {t} WHERE {k} = '{v}'"),
    ("Give each {k} with its average {a}.", "SELECT {k}, AVG({a}) FROM {t} GROUP BY {k}"),
    ("Give the smallest {a} and the largest {a}.", "SELECT MIN({a}), MAX({a}) FROM {t}"),
    (
        "List the {l} and {a} of the 3 {t} with the highest {a}.",
        "SELECT {l}, {a} FROM {t} ORDER BY {a} DESC LIMIT 3",
    ),
    (
        "List the {l} of the {t} whose {k} is '{v}' and whose {a} is over {n} and whose {b} is under 70.",
        "SELECT {l} FROM {t} WHERE {k} = '{v}' AND {a} > {n} AND {b} < 70",
    ),
    (
        "List the {l} of the {t} whose {a} is above the average {a}.",
        "SELECT {l} FROM {t} WHERE {a} > (SELECT AVG({a}) FROM {t})",
    ),
    (
        "Give each {k} with the sum of {a} and the sum of {b}.",
        "SELECT {k}, SUM({a}), SUM({b}) FROM {t} GROUP BY {k}",
    ),
    ("List the different values of {k}.", "SELECT DISTINCT {k} FROM {t}"),
    (
        "List the {l} and {b} of the {t} whose {k} is not '{v}'.",
        "SELECT {l}, {b} FROM {t} WHERE {k} <> '{v}'",
    ),
]
_TOPICS = [
    *("city,country", "spice,origin", "insect,habitat", "stone,colour", "furniture,room", "dance,country"),
    *("cheese,milk", "boat,purpose", "subject,building", "toy,material", "grain,product", "hat,occasion"),
    *("mountain,range", "herb,dish", "organ,function", "currency,country", "appliance,room"),
    *("reptile,diet", "shoe,activity", "dessert,flavour"),
]
SQL_EXAMPLES = [
    (
        "Table cars(model, maker, speed, doors). List the model of all cars with 2 doors.",
        "SELECT model FROM cars WHERE doors = 2;",
    ),
    (
        "Table farms(owner, region, area, cows). Give the largest area in each region.",
        "SELECT region, MAX(area) FROM farms GROUP BY region;",
    ),
]
CSV_EXAMPLES = [
    (
        "Write a table with the columns pet,kind,legs.\nRex is a dog with 4 legs. Pip is a bird with 2 legs.",
        "pet,kind,legs\nRex,dog,4\nPip,bird,2",
    ),
    (
        "Write a table with the columns shape,sides. Make up 3 different rows.",
        "shape,sides\ntriangle,3\nsquare,4\npentagon,5",
    ),
]


def sql_tasks(seed: int) -> list[Task]:
    """Right if the query gives the rows that ours gives, in any order."""
    chance, tasks = random.Random(seed), []
    for question, answer in _QUESTIONS:
        for table, label, kind, values, first, second in _TABLES:
            terms = {"t": table, "l": label, "k": kind, "a": first, "b": second}
            terms |= {"v": chance.choice(values), "n": str(chance.randrange(20, 60))}
            head = f"{table}({label}, {kind}, {first}, {second})"
            numbers = zip(chance.sample(range(100), 40), chance.sample(range(100), 40), strict=True)
            rows = [(f"row {at}", chance.choice(values), *pair) for at, pair in enumerate(numbers)]
            tasks.append(
                Task(
                    f"Table {head}. {question.format(**terms)}",
                    _same_rows(head, rows, answer.format(**terms)),
                )
            )
    return tasks


def _same_rows(head: str, rows: list[tuple[object, ...]], ours: str) -> Callable[[str], bool]:
    def is_right(text: str) -> bool:
        with closing(sqlite3.connect(":memory:")) as base:
            base.execute(f"CREATE TABLE {head}")
            base.executemany(f"INSERT INTO {head} VALUES (?, ?, ?, ?)", rows)
            base.set_progress_handler(lambda: 1, 1_000_000)  # ends an endless join
            try:
                return sorted(map(repr, base.execute(text))) == sorted(map(repr, base.execute(ours)))
            except sqlite3.Error:
                return False

    return is_right


def _cells(text: str) -> list[list[str]]:
    return [[cell.strip().lower() for cell in row] for row in csv.reader(io.StringIO(text))]


def copying_tasks(seed: int) -> list[Task]:
    """Right if every cell is, but for case and the spaces round it."""
    chance, tasks = random.Random(seed), []
    for index in range(40):
        rows = [
            [name, chance.choice(_CITIES), str(chance.randrange(20, 26))]
            for name in chance.sample(_NAMES, 3 + index % 6)
        ]
        form = ["{0} lives in {1} and is {2}.", "{0}, aged {2}, is from {1}."][index // 6 % 2]
        wanted = _cells("\n".join(map(",".join, [["name", "city", "age"], *rows])))
        prompt = (
            f"Write a table with the columns name,city,age.\n{' '.join(form.format(*row) for row in rows)}"
        )
        tasks.append(Task(prompt, lambda text, wanted=wanted: _cells(text) == wanted))  # type: ignore[misc]
    return tasks


def inventing_tasks() -> list[Task]:
    """Right if it has the heading, and at least the rows asked for, with no first cell twice."""

    def task(columns: str, count: int) -> Task:
        def is_right(text: str) -> bool:
            head, *rows = _cells(text)
            return head == columns.split(",") and len({row[0] for row in rows}) == len(rows) >= count

        return Task(f"Write a table with the columns {columns}. Make up {count} different rows.", is_right)

    return [task(columns, count) for columns in _TOPICS for count in (6, 15)]
