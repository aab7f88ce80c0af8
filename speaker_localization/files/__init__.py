"""Reading and writing: parameters, audio, sound cards, tables, bags and models."""
