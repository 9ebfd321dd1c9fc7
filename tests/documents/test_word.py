import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part

from tests.documents.made import run, tables_of, text_of, word

NAMES = docx.oxml.ns.nsdecls("w")


def mark(kind, data=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'


def field(data="", code="", result=""):
    return (
        mark("begin", data)
        + f"<w:r><w:instrText>X</w:instrText></w:r>{code}"
        + mark("separate")
        + result
        + mark("end")
    )


ENTRIES = '<w:listEntry w:val="Basic"/><w:listEntry w:val="Premium"/>'


@pytest.mark.parametrize(
    ("paragraph", "shown"),
    [
        (run("75 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "75 μg"),
        (run("75 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "75 μg"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FC"/></w:r>', "✓"),
        (run("900", "<w:vanish/>") + run("750", '<w:vanish w:val="0"/>'), "750"),
        (run("900", "<w:strike/>") + run("750"), "~~900~~750"),
        (f"<w:del>{run('900')}</w:del><w:ins>{run('750')}</w:ins>", "750"),
        (run("348") + run("2", '<w:vertAlign w:val="superscript"/>'), "348²"),
        (run("1") + run("st", '<w:vertAlign w:val="superscript"/>'), "1st"),
        (run("$19") + run("99", '<w:position w:val="8"/>'), "$19⁹⁹"),
        (run("H") + run("2", '<w:vertAlign w:val="subscript"/>') + run("O"), "H2O"),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
            "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
            "1/2",
        ),
        ("<w:r><w:t>17</w:t><w:ptab/><w:t>2025</w:t><w:cr/><w:t>3</w:t></w:r>", "17\t2025\n3"),
        (field(f'<w:ddList><w:result w:val="1"/>{ENTRIES}</w:ddList>'), "Premium"),
        (field(f"<w:ddList>{ENTRIES}</w:ddList>"), "Basic"),
        (
            field("<w:checkBox><w:checked/></w:checkBox>")
            + field('<w:checkBox><w:default w:val="0"/></w:checkBox>'),
            "☒☐",
        ),
        (field(code=field(result=run("1")), result=run("Dear Sir")), "Dear Sir"),
        (
            run("Name:")
            + "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
            + f"<w:sdtContent>{run('Click')}</w:sdtContent></w:sdt>",
            "Name:",
        ),
    ],
)
def test_a_paragraph_reads_as_word_shows_it(paragraph, shown):
    assert text_of("a.docx", word(paragraph)) == shown


def test_a_style_may_hide_or_raise_text():
    def add(document):
        for name in ("hidden", "superscript"):
            setattr(document.styles.add_style(name, 2).font, name, True)
        line = document.add_paragraph("10")
        line.add_run("9", "hidden")
        line.add_run("6", "superscript")

    assert text_of("a.docx", word(change=add)) == "10⁶"


def test_clauses_have_their_numbers():
    levels = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
    lists = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text) in enumerate(levels)
    )
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'

    def define(document):
        parts = [f'<w:abstractNum {NAMES} w:abstractNumId="90">{lists}</w:abstractNum>']
        for name, change in ((90, ""), (91, again)):
            parts.append(f'<w:num {NAMES} w:numId="{name}"><w:abstractNumId w:val="90"/>{change}</w:num>')
        document.part.numbering_part.element.extend(map(docx.oxml.parse_xml, parts))
        for style in ("List Number", "List Number", "List Bullet"):
            document.add_paragraph("x", style)

    items = [(90, 0), (90, 1), (90, 2), (90, 2), (90, 1), (90, 0), (90, 1), (91, 0), (91, 0)]
    paragraphs = (
        f'<w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{name}"/></w:numPr></w:pPr>{run("x")}'
        for name, level in items
    )
    labels = text_of("a.docx", word(*paragraphs, change=define)).split()[::2]
    assert " ".join(labels) == "1. 1.1 (i) (ii) 1.2 2. 2.1 7. 8. 1. 2. •"


def test_notes_follow_the_body_between_the_header_and_the_footer():
    def add(document):
        for kind, text in (("footnote", "Plus a deposit."), ("endnote", "See over.")):
            notes = f'<w:{kind}s {NAMES}><w:{kind} w:id="5"><w:p>{run(text)}</w:p></w:{kind}></w:{kind}s>'
            name = f"{kind.upper()}S"
            part = Part(
                PackURI(f"/word/{kind}s.xml"),
                getattr(CONTENT_TYPE, f"WML_{name}"),
                notes.encode(),
                document.part.package,
            )
            document.part.relate_to(part, getattr(RELATIONSHIP_TYPE, name))
        section = document.sections[0]
        section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Top", "Bottom"
        section.first_page_header.paragraphs[0].text = "Not in use"

    body = run("It is 500") + '<w:r><w:footnoteReference w:id="5"/><w:endnoteReference w:id="5"/></w:r>'
    lines = ["Top", "It is 500[1][i]", "[1] Plus a deposit.", "[i] See over.", "Bottom"]
    assert text_of("a.docx", word(body, change=add)).splitlines() == lines


def test_a_table_in_a_table_keeps_its_own_cells():
    def add(document):
        inner = document.add_table(1, 2).cell(0, 1).add_table(2, 2)
        for at, text in enumerate(["a", "12", "b", "340"]):
            inner.cell(*divmod(at, 2)).text = text

    assert tables_of("a.docx", word(change=add)) == [[["a", "12"], ["b", "340"]]]
