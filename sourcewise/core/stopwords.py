"""English words too common to identify anything."""

_LISTED = """
a about after all also an and any are as at be been before both but by can could did do does each find for from get give
had has have he her him his how i if in into is it its list many me more most much my name no not of on one or other our
s same she show so some tell than that the their them then there these they this those to up us was we were what whats
when where which who whom whose why will with would you your
"""
STOPWORDS = frozenset(_LISTED.split())
