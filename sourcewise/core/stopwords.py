"""English word lists: those too common to identify anything, and those that spell a number."""

_LISTED = """
a about after all also an and any are as at be been before both but by can could did do does each find for from get give
had has have he her him his how i if in into is it its list many me more most much my name no not of on one or other our
s same she show so some tell than that the their them then there these they this those to up us was we were what whats
when where which who whom whose why will with would you your
"""
STOPWORDS = frozenset(_LISTED.split())

_SMALL = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {
    **{word: value for value, word in enumerate(_SMALL.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
