"""English function words. Negations are not among them, because they change what a text says."""

_ARTICLES_AND_QUANTIFIERS = """
    a an the this that these those each every either some any all both few many much more most
    other another such own same
"""
_PRONOUNS = """
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his
    himself she her hers herself it its itself they them their theirs themselves who whom whose
    which what
"""
_AUXILIARIES = """
    am is are was were be been being have has had having do does did doing will would shall should
    can could may might must
"""
_CONTRACTIONS = """
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd
    she'll it's it'll they're they've they'd they'll that's there's here's who's what's let's
"""
_PREPOSITIONS = """
    about above across after against along among around at before behind below between by down
    during for from in into of off on onto out over since through to toward towards under until up
    upon via with within
"""
_CONJUNCTIONS_AND_ADVERBS = """
    and or but so if because as while although though whether than then there here when where why
    how also again just only once too very
"""

ENGLISH = frozenset(
    word
    for words in (
        _ARTICLES_AND_QUANTIFIERS,
        _PRONOUNS,
        _AUXILIARIES,
        _CONTRACTIONS,
        _PREPOSITIONS,
        _CONJUNCTIONS_AND_ADVERBS,
    )
    for word in words.split()
)
