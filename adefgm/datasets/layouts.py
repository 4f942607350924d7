"""Bringing wide, long, turned and one-ticker files to one shape: a column per variable."""

import re
from os.path import commonprefix

import pandas as pd

from adefgm.datasets.columns import Table
from adefgm.datasets.dates import look_like_dates, parse_dates, show_date
from adefgm.datasets.groups import GROUP_NAME
from adefgm.datasets.options import DIRECTIONS, Question, ReadOptions
from adefgm.datasets.price_fields import count_fields, find_close, is_price_field, rank_fields, split_names
from adefgm.errors import DataError
from adefgm.table.capacity import MAX_FILE_COLUMNS, check_size
from adefgm.table.checking import MIN_ROWS, check_names, refuse_matrix
from adefgm.table.kinds import as_nominal, repeating_ids

_TICKER_NAME = re.compile(r"(stock.?)?(ticker|symbol|tic|permno|isin|cusip|ric)s?", re.I)
_VARIABLE_NAME = re.compile(r"variable|name|series|key|measure|feature", re.I)
_FEATURE = r"(?i)\W*(gene|probe|transcript|protein|otu|asv|taxon|feature|variable|ens[a-z]*g)"
_SAMPLE = re.compile(r"(sample|subject|patient|participant|mouse|cell|rep|gsm|srr|tcga)[\W_]*\d", re.I)


def to_wide(table: Table, options: ReadOptions, series_name: str, one_of_several: bool) -> None:
    """Rearrange `table`. `series_name` names a single series, which it must hold if `one_of_several`."""
    frame, numbers = table.frame, table.frame.select_dtypes(float)
    names, chosen = list(numbers.columns), options.value_column
    may_be_prices = table.dated and options.kind != "observations"
    if not names:
        return
    refuse_matrix(numbers.to_numpy(), is_mirrored=frame.iloc[:, 0].isin(names).all())
    if not table.dated and _has_variables_in_rows(frame, names, options):
        _turn(table, options)
    elif (may_be_prices or "|" in names[0]) and (split := split_names(names)):
        _pick_field(table, *split, chosen, "several columns a ticker")
    elif (key := _series_key(frame, table.dated)) is not None:
        are_prices = may_be_prices and (_TICKER_NAME.fullmatch(key) or 2 * count_fields(names) > len(names))
        if are_prices or chosen or len(names) == 1 or not table.dated:
            _pivot(table, key, chosen)
        else:  # It is a diary, and the key says whose each row is.
            table.frame[key] = as_nominal(frame[key])
    elif table.dated:
        # LOW and OPEN are tickers too, so it takes several such names, or values that behave like a bar's.
        n_fields, has_price = count_fields(names), any(map(is_price_field, names))
        is_named = n_fields >= max(3, len(names) / 4) or (has_price and n_fields == len(names))
        close = find_close(numbers) if may_be_prices and not (has_price and is_named) else None
        if one_of_several or chosen or close or (may_be_prices and is_named):
            chosen = chosen or (None if has_price else close)
            _pick_field(table, names, [series_name] * len(names), chosen, "one series a file")


def _has_variables_in_rows(frame: pd.DataFrame, names: list[str], options: ReadOptions) -> bool:
    if options.variables_in is not None:
        return options.variables_in == "rows"
    first = frame.iloc[:, 0]
    if first.dtype == "category" and _as_dates(pd.Index(names)) is not None:
        return options.date_column is None
    # Numbers look the same either way up, so only the labels can tell.
    is_label = first.dtype == "category" or (first % 1 == 0).all()
    if not is_label or first.nunique() < 0.9 * len(first) or len(names) < 8:
        return False
    label = str(first.iloc[0]).removesuffix(".0")
    features = bool(re.match(rf"{_FEATURE}s?(id|\b|_)", first.name) or re.match(rf"{_FEATURE}.?\d", label))
    samples = 2 * sum(bool(_SAMPLE.match(name)) for name in names) > len(names)
    if features != samples and (first.dtype == "category" or not re.match(_FEATURE, names[-1])):
        message = f"The variables could be the columns ('{names[-1]}') or the rows ('{label}'). Say which."
        raise Question(message, "variables_in", DIRECTIONS)
    return features and samples


def _as_dates(names: pd.Index) -> pd.Series | None:
    """The names as the text of dates, if they all are dates. A few years may be waves of a study instead."""
    text = pd.Series(names, dtype=object)
    if len(text) >= MIN_ROWS:
        text = text.str.replace(r"^((?:1[89]|20)\d\d)( \[YR\d+\])?$", r"\1-01-01", regex=True)
    return text if len(text) and look_like_dates(text).all() else None


def _turn(table: Table, options: ReadOptions) -> None:
    frame, described = table.frame, table.frame.select_dtypes("category")
    is_label = frame.dtypes.iloc[0] == "category"
    first = described.iloc[:, described.nunique().argmax()] if is_label else frame.iloc[:, 0]
    for name in described.columns[look_like_dates(described.columns)]:
        raise DataError(f"Column '{name}' has text, such as '{described[name].mode()[0]}'. Correct it.")
    table.dropped |= dict.fromkeys(described.columns.difference([first.name]), "it describes the variables")
    labels = [str(name).removesuffix(".0") for name in first]
    shared = commonprefix(labels).rfind(",") + 1  # noqa: RUF071 (Eurostat lists the unit before the country.)
    turned = frame.iloc[:, 1:].select_dtypes(float).T.set_axis([name[shared:] for name in labels], axis=1)
    table.frame, table.layout = turned.reset_index(drop=True), "a row per variable"
    if (text := _as_dates(turned.index)) is not None:
        table.frame.index = pd.DatetimeIndex(parse_dates(text, "header", options.date_order, table.notes))


def _pick_field(table: Table, fields: list[str], tickers: list[str], chosen: str | None, layout: str) -> None:
    """Keep one column for each ticker. `fields` and `tickers` have an entry for each column of numbers."""
    numbers = table.frame.select_dtypes(float)
    ranked = rank_fields(list(dict.fromkeys(fields)), chosen)
    candidates = [at for at, name in enumerate(fields) if name in ranked]
    check_names(pd.Index([f"{tickers[at]} {fields[at]}" for at in candidates]))
    # yfinance adds an empty Adj Close for tickers that failed, so empty fields come last.
    is_empty, best = numbers.isna().all().to_numpy(), dict[str, int]()
    for at in sorted(candidates, key=lambda at: (is_empty[at], ranked.index(fields[at]))):
        best.setdefault(tickers[at], at)
    used = fields[next(iter(best.values()))]
    order = [ticker for ticker in dict.fromkeys(tickers) if ticker in best]
    table.frame = numbers.iloc[:, [best[ticker] for ticker in order]].set_axis(order, axis=1)
    table.dropped |= {ticker: f"it has no '{used}'" for ticker in tickers if ticker not in best}
    table.layout, table.fields = layout, tuple(dict.fromkeys([used, *fields]))


def _series_key(frame: pd.DataFrame, dated: bool) -> str | None:
    """The column that says which series or person a row belongs to, if the table is in long form."""
    check_names(frame.columns)
    text = list(frame.select_dtypes("category"))
    tickers = sorted(filter(_TICKER_NAME.fullmatch, frame), key=lambda n: (frame[n].hasnans, n not in text))
    if not dated:
        named = [name for name in text if _VARIABLE_NAME.fullmatch(name) or name in tickers]
        rows = frame.drop(columns=named[:1]).iloc[:, 0] if named and frame.shape[1] == 3 else None
        is_long = rows is not None and 2 * rows.nunique() <= len(rows) and not rows.hasnans
        return named[0] if is_long and frame.dtypes.iloc[-1] == "float64" else None
    repeats = frame.index.duplicated().mean() > 0.25
    for name in dict.fromkeys(tickers + repeating_ids(frame) + text):
        fits = repeats or (name in tickers and name in text and count_fields(list(frame)))
        pairs = pd.MultiIndex.from_arrays([frame.index, frame[name]])
        if fits and 2 * frame[name].nunique() <= len(frame) and pairs.duplicated().mean() < 0.05:
            return name
    return None


def _pivot(table: Table, key: str, chosen: str | None) -> None:
    """Give each value of the column `key` a column of its own."""
    rest = table.frame.drop(columns=key)
    rest = rest if table.dated else rest.set_index(rest.columns[0])
    fields = list(rest.select_dtypes(float))
    used = rank_fields(fields, chosen)[0]
    if table.frame[key].hasnans:
        raise DataError(f"Column '{key}' has empty cells. Name the series on every row.")
    series = as_nominal(table.frame[key]).astype(str).to_numpy()
    if (pairs := pd.MultiIndex.from_arrays([rest.index, series])).has_duplicates:
        when, name = pairs[pairs.duplicated()][0]
        raise DataError(f"'{name}' has more than one row for {show_date(when)}. Keep one of them.")
    index, names = rest.index.unique(), pd.unique(series)
    check_size(len(index), len(names), MAX_FILE_COLUMNS)
    wide = rest[used].set_axis(pairs).unstack().loc[index, names]
    table.frame = wide if table.dated else wide.reset_index(drop=True)
    table.layout = f"a row per '{key}' and '{rest.index.name}'"
    table.fields = tuple(dict.fromkeys([used, *fields]))
    if name := next(filter(GROUP_NAME.search, rest.select_dtypes("category")), None):
        table.groups = dict(zip(series, rest[name], strict=True))
        table.notes.append(f"Groups come from the column '{name}'.")
