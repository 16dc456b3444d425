"""Words too common to say what a text is about.

Only English and Russian are listed. In any language, a word that most of a scope's memories hold
gets little weight anyway.
"""

_ENGLISH = """
a about above after again all also am an and any are as at be because been before being below
between both but by can could d did didn do does doesn doing don during each few for from further
had hadn has hasn have haven having he her here hers herself him himself his how i if in into is
isn it its itself just ll m me might more most much must my myself no nor not now of off on once
only or other our ours ourselves out over own re really s same shall she should shouldn so some
such t than that the their theirs them themselves then there these they this those through to too
under until up us ve very was wasn we were weren what when where which while who whom whose why
will with would wouldn you your yours yourself yourselves
"""
_RUSSIAN = """
а без бы был была были было быть в вам вас во вот все вы где да для до его ее если есть еще же за
и из или им их к как какая какие каким каких какого какое какой когда кого кто ли меня мне мы на
нас не него нее нет ни них но о об он она они оно от по почему при с сколько со так там тебя то
того тоже только ты у уже чего чем что чтобы эта эти это этого этой этом этот я
"""

STOP_WORDS = frozenset((_ENGLISH + _RUSSIAN).split())
