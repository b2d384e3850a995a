"""How the trainer fits each part of a predictor."""
