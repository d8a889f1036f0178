"""Training the obstacle head: synthetic pictures, their stored features, and the training loop."""
