"""What requests cost: prices, the ledger and its breakdowns."""
