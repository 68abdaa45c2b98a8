"""Whole problems of one curve, several at a time, each in a lane of the vector registers."""
