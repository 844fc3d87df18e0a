"""RASP programs. They take plain tables and return expressions: no weights, no files.

segments, matching, copying, cycling, memory, keywords   one mechanism each
eliza_1966, eliza_synthetic                              the two ELIZAs made of them
mechanisms, classics, catalog                            small programs for `raspc`
"""
