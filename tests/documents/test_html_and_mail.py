import codecs

import pytest

from schemadecode.documents import limits
from schemadecode.documents.formats.reading import read
from tests.documents.made import mail, placed, run, tables_of, text_of, word


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("<title>T</title><script>x</script><h1>A</h1><p>b  <b>c</b>&nbsp;d<br>e", "A\n\nb c d\ne"),
        (
            "a <span hidden>9</span> <i style='DISPLAY: none'>9</i> <i style='visibility:hidden'>9</i> b",
            "a b",
        ),
        (
            "<style>.x, ::odd{display:none} .x.y{display:inline}</style><i class=x>9</i><i class='x y'>7",
            "7",
        ),
        ("<style>@media print {i {display:none}}</style><i>7</i>", "7"),
        (
            "$19<sup>99</sup> 10<span style='vertical-align:super'>-6</span> Total<sup>a</sup>",
            "$19⁹⁹ 10⁻⁶ Total^a",
        ),
        ("<del>900</del>750", "~~900~~750"),
        ("<div style='display:flex'><div>12</div> <div>340</div></div>", "12\t340"),
        ("<span style='display:block'>12</span>340", "12\n340"),
        ("Plan:<select><option>Basic<option selected>Premium</select>", "Plan: Premium"),
        (
            "<input value=17><input type=hidden value=9><input type=checkbox checked><textarea>a</textarea>",
            "17 ☒ a",
        ),
        ("<ol start=3 type=a><li>x<li>y<ul><li>z</ul></ol>", "c. x\nd. y\n\n• z"),
        ("<pre>a   b\n c</pre>", "a   b\n c"),
        ("<p>a</p></body></html><html><body><p>b", "a\n\nb"),
        ("<font>" * 3000 + "deep", "deep"),
        ("<table><tr><td><p>a<p>b</table>", "a\n\nb"),
    ],
    ids=lambda each: each[:20],
)
def test_a_page_reads_as_a_browser_shows_it(page, shown):
    assert text_of("a.html", page.encode()) == shown


def test_a_table_in_one_that_lays_out_the_page_keeps_its_cells():
    inner = (
        "<table><tfoot><tr><td colspan=9>Sum</tfoot><tr><td>a<td hidden>9<td>1<tr hidden><td>b<td>2</table>"
    )
    assert tables_of("a.html", f"<table><tr><td>Menu<td>{inner}</table>".encode()) == [
        [["a", "1"], ["Sum", ""]]
    ]


@pytest.mark.parametrize(
    ("start", "encoding"),
    [("", "utf-8"), ("", "cp1252"), ("", "utf-16"), ("<meta charset=latin1>", "cp1252")],
)
def test_a_page_is_decoded_as_a_browser_does(start, encoding):
    assert text_of("a.html", f"{start}<p>Café 12 € Müller".encode(encoding)) == "Café 12 € Müller"


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("us-ascii", "utf-8", "Jürgen pays 12 €"),
        ("iso-8859-1", "cp1252", "O’Neil pays €12"),
        ("gb2312", "gbk", "朱镕基"),
        ("windows-874", "cp874", "สวัสดี"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
    ],
)
def test_a_mail_is_decoded_as_a_mail_program_does(label, encoding, text):
    subject = "".join(f"={byte:02X}" for byte in text.encode(encoding))
    head = f"Subject: =?{label}?Q?{subject}?=\r\nContent-Type: text/plain; charset={label}\r\n\r\n"
    assert (
        text_of("a.eml", codecs.BOM_UTF8 + head.encode() + text.encode(encoding))
        == f"Subject: {text}\n\n{text}"
    )


def test_bytes_that_the_charset_lacks_are_unread():
    (unread,) = read("a.eml", b"Content-Type: text/plain; charset=utf-8\n\nM\xfcller").unread
    assert unread.part == "1 of its characters"


def test_the_body_is_the_richest_form_that_has_text():
    for page, body in (("<p>Refund 302", "Refund 302"), ("<img src=cid:1>", "See below.")):
        (message := mail()).add_alternative(page, subtype="html")
        message.add_alternative("BEGIN:VCALENDAR", subtype="calendar")
        assert text_of("a.eml", bytes(message)) == f"Subject: Order\n\n{body}"


def test_every_part_is_read_under_its_name_or_is_unread():
    inner = mail("Inner body.", "First", bill_pdf=placed([(50, 50, "Total 12")]), plan_dwg=b"AC10\0\0")
    message = mail(terms_docx=word(run("Pay soon")), rows_csv=b"a,b\r\n1,2", bad_pdf=b"%PDF-")
    message.add_attachment(inner, disposition="inline")
    message.add_attachment("The end.", disposition="inline")
    document = read("a.eml", bytes(message))
    assert [line for line in document.text.splitlines() if line] == [
        *(
            "Subject: Order",
            "See below.",
            "Attached: terms.docx",
            "Pay soon",
            "Attached: rows.csv",
            "a,b",
            "1,2",
        ),
        *("Attached: bad.pdf", "Attached: First", "Subject: First", "Inner body.", "Attached: bill.pdf"),
        *("Total 12", "Attached: plan.dwg", "The end."),
    ]
    assert [each.part for each in document.unread] == ["bad.pdf", "First, plan.dwg"]


def test_attachments_past_a_limit_are_unread(monkeypatch):
    message = mail("The core.")
    for _ in range(limits.NESTING + 1):
        message = mail(inner_eml=bytes(message))
    deep = read("a.eml", bytes(message))
    assert "The core." not in deep.text and "5 attachments in one another" in deep.unread[0].why
    monkeypatch.setattr(limits, "ATTACHMENTS", 1)
    assert [each.part for each in read("a.eml", bytes(mail(a_txt=b"1", b_txt=b"2"))).unread] == ["b.txt"]
