"""Accuracy for a label budget, beside other learners and with parts of leafwatch taken out."""
