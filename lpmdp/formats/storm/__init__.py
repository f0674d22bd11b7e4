"""PRISM, JANI, DRN and Storm's explicit files. stormpy parses them, and builds their state space."""
