"""Learning from the router model's verdicts, with nobody labelling."""
