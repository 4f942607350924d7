"""Where tables come from: the bundle, Yahoo Finance and users' files."""
