import pytest

from adefgm import DataError
from adefgm.datasets.cells import File
from adefgm.explore.holdings import MONEY, PERCENT, holdings_text, read_holdings

NAMES = ["B", "BRK-B", "JPM", "KO", "XOM"]


@pytest.mark.parametrize(
    ("text", "expected", "reading"),
    [
        ("JPM 60, BRK-B 40", (0.6, 0.4), "100% long."),
        ("jpm:60%,brk.b=40%", (0.6, 0.4), "as percent"),
        ('Ticker,Value\r\n"JPM","$6,000.00"\r\n"BRK-B","$4,000.00"\r\n', (0.6, 0.4), "capital of 10,000"),
        ("Ticker Value\nJPM 6,000\nBRK-B 4,000", (0.6, 0.4), "capital of 10,000"),
        ("JPM;0,6\nBRK-B;0,4", (0.6, 0.4), "as fractions"),
        ("JPM\t130\nBRK-B\t−30", (1.3, -0.3), "130% long, 30% short."),
        ("JPM 1500, BRK-B -500", (1.5, -0.5), "capital of 1,000"),
        ("JPM 150, BRK-B -50", (1.5, -0.5), "capital of 100"),
        ("JPM 5 BRK-B -5", (0.5, -0.5), "no net value"),
        ("JPM BRK-B", (0.5, 0.5), "100% long."),
        ("JPM 1, BRK-B 1, JPM 2", (0.75, 0.25), "as money"),
        ("JPM 40%, BRK-B 35%", (0.4, 0.35), "25% in cash"),
        ("JPM 80%, BRK-B 40%", (0.8, 0.4), "20% borrowed"),
        ("JPM 0.4, BRK-B 0.35", (0.4, 0.35), "25% in cash"),
        ("JPM $300, BRK-B $200, Cash $500", (0.3, 0.2), "50% in cash"),
        ("JPM 10 @ 200, BRK-B 5 shares @ $400, cash 1000", (0.4, 0.4), "shares times prices"),
    ],
)
def test_holdings_are_read_as_people_write_them_and_the_reading_is_said(text, expected, reading):
    weights, sentence = read_holdings(text, NAMES).weights()
    assert weights == pytest.approx({"JPM": expected[0], "BRK-B": expected[1]})
    assert reading in sentence


def test_the_unit_can_be_changed():
    assert read_holdings("JPM 40, KO 10", NAMES).weights(PERCENT)[0] == {"JPM": 0.4, "KO": 0.1}
    assert read_holdings("JPM 40%, KO 10%", NAMES).weights(MONEY)[0] == {"JPM": 0.8, "KO": 0.2}


BROKER = """Account,Symbol,Description,Quantity,Price,Value
Main,JPM,BANK SHARES,10,$200.00,"$2,000.00"
Main,XOM,OIL SHARES,60,$100.00,"$6,000.00"
Main,KO,DRINKS SHARES,40,$50.00,"$2,000.00"
"""
WITH_TITLE_CASH_AND_TOTAL = """"Positions for account 1234 as of 01/02/2024"

Symbol,Description,Qty,Price Change %,Cost Basis,Market Value,% Of Account
JPM,BANK,10,-1.2%,$900.00,"$2,000.00",10%
XOM,OIL,60,0.3%,$100.00,"$6,000.00",30%
KO,DRINKS,40,0.1%,$100.00,"$2,000.00",10%
Cash & Cash Investments,--,--,--,--,"$10,000.00",50%
Account Total,--,--,--,"$1,100.00","$20,000.00",--
"""


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (BROKER, (0.2, 0.6, 0.2)),
        (WITH_TITLE_CASH_AND_TOTAL, (0.1, 0.3, 0.1)),
        ("Symbol,Quantity,Last price\nJPM,10,200\nXOM,60,100\nKO,40,50\n", (0.2, 0.6, 0.2)),
        ("Symbol;Wert\nJPM;2.000\nXOM;7.200\nKO;800\n", (0.2, 0.72, 0.08)),
        ("Ticker\tWeight\nJPM\t20\nXOM\t30\nKO\t10\n", (0.2, 0.3, 0.1)),
        ("JPM,1\nXOM,2\nKO,1\n", (0.25, 0.5, 0.25)),
        ("Ticker\nJPM\nXOM\nKO\n", (1 / 3,) * 3),
    ],
)
def test_an_export_is_read_whether_uploaded_or_pasted(content, expected):
    text = holdings_text(File("export.csv", content.encode()), NAMES)
    assert "Main" not in text and "1234" not in text
    for given in (text, content):
        weights, _ = read_holdings(given, NAMES).weights()
        assert weights == pytest.approx(dict(zip(["JPM", "XOM", "KO"], expected, strict=True)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("JPM 5, NOPE 5", "'NOPE'"),
        ("Symbol,Value\nNOPE,5\nJPM,5", "'NOPE'"),
        ("JPM 5, B", "no amount for 'B'"),
        ("Symbol,Value\nJPM,5\nKO,n/a", "no amount for 'KO'"),
        ("JPM 5 6", "'6'"),
        ("JPM 0", "zero"),
        (", ;", "zero"),
        ("cash 100", "needs a stock"),
        ("JPM 5%, KO $5", "mixes"),
        ("Symbol,Quantity\nJPM,10\nXOM,60", "need prices"),
        ("Symbol,a,b\nJPM,10,3\nXOM,60,4", "Several columns"),
    ],
)
def test_unclear_holdings_are_refused(text, message):
    with pytest.raises(DataError, match=message):
        read_holdings(text, NAMES).weights()
