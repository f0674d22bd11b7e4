"""A problem in exact numbers: its flow, features, penalties and feasible set."""
