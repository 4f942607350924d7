"""From a user's table to the rows that are fitted: checks, the kind of each column, and the background."""
