from contextlib import closing

import pytest

from schemadecode import InputError
from schemadecode.documents import limits
from schemadecode.documents.pool import Pool


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "cause"), [("SECONDS", "seconds"), ("MEMORY", "memory"), ("BYTES", "MiB")])
def test_a_limit_stops_one_document_and_not_the_next(limit, cause, monkeypatch):
    with closing(Pool()) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, 0)
            with pytest.raises(InputError, match=cause):
                pool.read("a.html", b"<p>one")
        assert pool.read("a.html", b"<p>two").text == "two"


@pytest.mark.slow
def test_a_table_that_spans_fill_is_refused_at_once():
    with closing(Pool()) as pool, pytest.raises(InputError, match="2,000,000 cells"):
        pool.read("a.html", b"<table>" + b"<tr><td colspan=1000 rowspan=0>a<td>b" * 3000)
