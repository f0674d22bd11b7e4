"""Cassandra's .mdp and .pomdp format, as described at pomdp.org/code/pomdp-file-grammar.html."""
