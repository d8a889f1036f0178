"""Hardware in the loop: drive a running node through a scenario, and hold what it does to limits."""
