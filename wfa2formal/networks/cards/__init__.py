"""Network cards: TOML files that say where a network is and what it reads and answers."""
