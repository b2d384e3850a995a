"""The whole loop on generated payments, shown live."""
