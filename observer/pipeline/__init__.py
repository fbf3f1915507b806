"""The stages that only the holder of the lock runs. Each commits its result together with its position."""
