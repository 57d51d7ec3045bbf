"""Is it faster, and is the answer still the same?"""
