"""Telling kinds of change apart: leaf statistics, the concept test and the accuracy estimate."""
