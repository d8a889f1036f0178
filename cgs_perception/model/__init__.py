"""The networks and the papers' losses, in torch."""
