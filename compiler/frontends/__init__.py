"""Readers that turn a model file into stage 0."""
