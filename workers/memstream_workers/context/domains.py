"""The areas of life that a request and a taste may share, though they share no words.

"Suggest a salsa" and "I hate coriander" are far apart as sentences, and both near "food".
"""

import numpy as np

from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.index.columns import Floats, Mask

_PERSONAL = (
    "food, recipes, cooking and meals",
    "restaurants, cafés and eating out",
    "diet, allergies and ingredients to avoid",
    "drinks, wine, coffee and tea",
    "films, cinema, actors and directors",
    "television shows and series",
    "books, novels, authors and reading",
    "music, songs, bands, composers and concerts",
    "video games and board games",
    "podcasts, radio and the news",
    "art, museums and theatre",
    "travel, holidays, countries and destinations",
    "hotels and places to stay",
    "sightseeing, tours and things to do on a trip",
    "flights, trains and getting around",
    "cars and driving",
    "exercise, fitness and sports",
    "outdoor activities, nature and climate",
    "health, illness and medicine",
    "sleep, stress and relaxing",
    "clothes, shoes and fashion",
    "skin care, cosmetics and hair",
    "furniture, decorating and the home",
    "repairs, appliances and housework",
    "gardening and plants",
    "pets and animals",
    "phones, laptops, headphones and gadgets",
    "apps, software and online privacy",
    "money, saving, banks and investing",
    "shopping, brands and gifts",
    "studying, courses and ways of learning",
    "jobs, careers and the workplace",
    "schedules, planning and time of day",
    "parties, friends and social life",
    "family and children",
    "housing and where to live",
)
_IMPERSONAL = (
    "programming, source code, functions and bugs",
    "git commits, tests, builds and deployment",
    "servers, databases, APIs and error messages",
    "buttons, layout and styles of a web page",
    "files, folders, scripts and documentation",
    "arithmetic, percentages and converting units",
    "facts of science and how things work",
    "facts of history and geography",
    "grammar, rewording and translating a text",
    "writing a poem, a joke or an email",
    "thanks, greetings, yes and no",
    "a parcel, an invoice or a refund",
)
DOMAINS = _PERSONAL + _IMPERSONAL
"""A multilingual model also matches these with texts in other languages."""

_TEMPERATURE = 0.1
_DOUBT, _LEAST_COSINE = 0.15, 0.2
_CLEAR_COSINE, _LITTLE_SHARED = 0.3, 0.15


def are_personal(cosines: Floats, *, lenient: bool = False) -> Mask:
    """Whether each text is about a matter of taste, given its cosines with the `DOMAINS`."""
    own, others = (part.max(axis=-1) for part in np.split(cosines, [len(_PERSONAL)], axis=-1))
    found: Mask = own >= (others - _DOUBT if lenient else np.maximum(others, _LEAST_COSINE))
    return found


def shared(message: Floats, notes: Floats) -> Floats:
    """How far each note is in the message's domain, from 0 to 1, given both their cosines."""
    overlap: Floats = _weights(notes) @ _weights(message[None])[0]
    return overlap


def are_elsewhere(message: Floats, notes: Floats) -> Mask:
    """Whether each note is clearly in some domain, and hardly at all in the message's."""
    is_clear = notes[:, : len(_PERSONAL)].max(axis=1) >= _CLEAR_COSINE
    found: Mask = is_clear & (shared(message, notes) < _LITTLE_SHARED)
    return found


def _weights(cosines: Floats) -> Vectors:
    weights = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / _TEMPERATURE)
    return unit_rows(weights.astype(np.float32))[:, : len(_PERSONAL)]
