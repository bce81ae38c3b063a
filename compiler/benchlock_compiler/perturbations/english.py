"""The small word lists that serve where a spec names none."""

Replacements = dict[str, tuple[str, ...]]

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, column + row / 2) for row, keys in enumerate(_KEY_ROWS) for column, key in enumerate(keys)}
NEIGHBOURS: Replacements = {
    key: tuple(other for other, (y, x) in _KEYS.items() if other != key and abs(y - row) <= 1 and abs(x - column) <= 1)
    for key, (row, column) in _KEYS.items()
}

_NEGATED = "are could did do does had has have is must should was were would"
_CLITICS = {
    ("am", "'m"): "i",
    ("are", "'re"): "they we you",
    ("is", "'s"): "he it she that there what where who",
    ("will", "'ll"): "he i it she they we you",
    ("would", "'d"): "he i she they we you",
}
CONTRACTIONS: Replacements = {
    **{f"{verb} not": (f"{verb}n't",) for verb in _NEGATED.split()},
    **{f"{word} {verb}": (word + clitic,) for (verb, clitic), words in _CLITICS.items() for word in words.split()},
    "cannot": ("can't",),
    "will not": ("won't",),
}

# Where two forms differ, the one that stands before a noun comes first.
PRONOUNS: dict[str, Replacements] = {
    "female": {"he": ("she",), "him": ("her",), "his": ("her", "hers"), "himself": ("herself",)},
    "male": {"she": ("he",), "her": ("his", "him"), "hers": ("his",), "herself": ("himself",)},
}
_FUNCTIONAL = """a about after again against all also an and any are as at away back be because been before being
    but by can could did do does down for from had has have he her here him his how i if in into is it its may
    me might more most much must my no not of off on once only onto or our out over she should so some such than
    that the their them then there these they this those through to too under until up upon us was we were what
    when where which while who whom whose why will with would you your"""
FUNCTION_WORDS = frozenset(_FUNCTIONAL.split())
# The words before which a pronoun stands alone. "His back" is common, and so is "call her back".
NOT_POSSESSED = {
    "his": (FUNCTION_WORDS | {"or"}) - {"back", "being", "might", "more", "most", "much", "only", "then", "will"},
    "her": (FUNCTION_WORDS | {"or"}) - {"most", "only"},
}

_MISSPELT = """about:abuot absence:absense accommodate:accomodate achieve:acheive across:accross actually:actualy
    address:adress again:agian against:agianst almost:allmost already:allready although:altough always:allways
    and:adn another:anohter answer:anwser apparent:apparant argument:arguement available:availible
    because:becuase been:bene before:befor beginning:begining believe:beleive between:bewteen business:buisness
    calendar:calender certain:certian children:childern coming:comming committee:commitee company:comapny
    completely:completly could:coudl country:coutnry definitely:definately describe:discribe different:diffrent
    disappear:dissapear does:deos during:durring environment:enviroment especially:especialy example:exmaple
    existence:existance experience:experiance familiar:familar finally:finaly first:frist following:folowing
    foreign:foriegn forty:fourty friend:freind from:fomr government:goverment grammar:grammer
    happened:happend have:ahve height:heigth immediately:immediatly important:importent independent:independant
    information:infomation just:jsut knowledge:knowlege language:langauge length:lenght library:libary little:littel
    many:mnay million:milion necessary:neccessary number:nubmer occasion:ocassion occurred:occured often:ofen
    only:onyl original:orignal other:otehr people:poeple piece:peice possible:posible probably:probaly
    problem:probelm question:quesiton really:realy receive:recieve recommend:recomend relevant:relevent
    remember:remeber restaurant:restaraunt said:siad second:secnod separate:seperate should:shoudl similar:similiar
    something:somthing successful:succesful surprise:suprise system:sytem that:taht the:teh their:thier there:tehre
    they:tehy think:thikn this:tihs through:thru tomorrow:tommorow truly:truely until:untill usually:usualy
    what:waht when:wehn where:wehre whether:wether which:wich with:wiht world:wrold would:woudl writing:writting
    year:yaer"""
MISSPELLINGS: Replacements = {word: (wrong,) for word, wrong in (pair.split(":") for pair in _MISSPELT.split())}
