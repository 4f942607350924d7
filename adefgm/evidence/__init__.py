"""Refit tests of every pair: what the automatic basis and the automatic penalty rest on."""
