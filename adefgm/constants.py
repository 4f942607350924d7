"""The main numbers that the default fit's answer depends on, each with its reason.

Numbers that only bound the work stand beside the code that they bound. docs/methods.md has the formulas.
"""

NUISANCE_ROWS = 50_000
"""Rows enough to recognise a background, or to measure how heavy the tails are."""
HELD_OUT_ERRORS = 2.5
"""A part of the background stays if it predicts held-out rows better by this many standard errors."""

# The order of the rows

FALSE_ALARM = 0.001
"""The chance that independent rows are taken for a time series, or for a copy."""
NEGLIGIBLE = 0.1
"""A share of a variance, or of a column's steps, that is too small to act on."""
TREND_DEGREE = 8
"""A polynomial of this degree follows a trend, or a few slow seasons."""
MAX_LAGS = 25
"""Covers a day of hours, a month of trading days and two years of months."""
ARROW_LAGS = 3
"""How far back one column's lead over another is looked for."""

# Volatility and outliers

DECAYS = (0.8, 0.9, 0.94, 0.97, 0.985)
"""Half-lives of 3 to 46 rows for the memory of volatility."""
RESPONSES = (0.0, 0.3, 0.5, 0.7, 0.85, 0.95)
"""How far volatility may follow its recent level. It stays below 1, so that it cannot fall to zero."""
OUTLYING = 6.0
"""Cells count as at most this many times a column's usual size where one outlier could decide a fit."""
PRIOR_CELLS = 5
"""A row's size is averaged with this many usual cells, which steadies it in a narrow table."""

# Hidden factors

MAX_FACTORS = 8
COLUMNS_PER_FACTOR = 3
"""k factors need 3 (k + 1) related columns. Fewer hardly have more correlations than the factors loadings."""
LOADING_PRICE = 0.5
"""In units of log n, the price of a link, which costs more since it is picked from many. Per column, a dense
graph that moves as one gains up to 0.4 from a factor, and a table with a true factor 0.7 or more."""
MOVED_SHARE = 0.75
"""The share of the columns that a factor must move. Normal loadings give 0.9, and half a table 0.5."""

# The tests of each pair

MOST_LEVELS = 32
"""A category's rarer levels share one indicator, since a link's terms grow with their number squared."""
ROWS_PER_FEATURE = 25
"""With fewer rows for each feature, a link's statistics are no longer close to normal."""
RANK_ERROR = 2.0
"""Normal scores from ranks err with a variance of about this over n, so finer detail is not trusted."""
TERM_PRICE = 1.5
"""The chi-square that a term must bring to be adjusted for; noise brings 1. It is low, since a shape that is
left out shows up as false links."""
CURVE_PRICE = 6.0
"""What a link pays once for being more than a straight line: about log n, as in BIC."""
SHORT_SHARE = 0.2
"""A column that is seen in under this share of another's rows is never held fixed for that one."""

# The search for the graph

MAX_PASSES = 6
"""Shortlists that the search may go through. Most tables settle in three."""
CANDIDATES = 7
"""New pairs tested for each variable in a pass."""
ROUNDS = 6
"""Updates of the beliefs in a pass."""
STRIDE = 3.0
"""The most that a belief moves in a round, in log odds."""
LEAST_WEIGHT = 0.1
"""A weight below this counts as none, and so does a change in one."""

# The prior on links

STRENGTHS = tuple(1.5 * 1.27**k for k in range(10))
"""The sizes that a link's statistic may have, in standard errors. Larger ones count as the last."""
IMAGINED_LINKS = 4.0
"""Links that are spread over the strengths beforehand, so that none is ever ruled out."""
EM_STEPS = 20
"""Brings the probabilities within 0.1 of those that the true prior gives."""

# The fit of the chosen links

SMALLEST_SHARE = 0.01
"""A product of features stays in the basis if it carries this share of all the dependence."""
CLEAR = 4.0
"""A statistic of this many standard errors is not chance."""
RIDGE = 0.002
"""Hardly shrinks an ordinary link, and keeps any conditional spread above about 0.15."""
LOG_ODDS_SPREAD = 2.5
"""The prior standard deviation of a log odds ratio with a rare value, whose few rows are easily separated."""
NEARLY_FIXED = 0.05
"""The result names the variables whose links leave less than this share of their variance."""
