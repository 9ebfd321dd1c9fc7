"""The ways to write the numbers in a range, as a regular language. All arithmetic is exact."""

from __future__ import annotations

import math
import sys
from fractions import Fraction
from functools import lru_cache

from ...text.regex import (
    EMPTY,
    NOTHING,
    Regex,
    both,
    chars,
    complement,
    either,
    optional,
    repeat,
    sequence,
    word,
    words,
)
from ...text.spelling import split_range
from ..normalise.shapes import Number, exact

# A decimal of this many digits survives a round trip through a float.
_SAFE_DIGITS = 15
_MOST_LISTED = 256
_HUGE = Fraction(10**308 - 1)  # the end of a range that has no bound: finite, and quick to spell


def _digit(low: int = 0, high: int = 9) -> Regex:
    return chars(((48 + low, 48 + high),)) if low <= high else NOTHING


_DIGIT, _ZERO, _POINT = _digit(), _digit(0, 0), word(".")
_SIGN = optional(word("-"))
_E = words("eE")


def scale(value: Fraction) -> int:
    """How many digits a decimal has after its point."""
    return next(places for places in range(1100) if 10**places % value.denominator == 0)


def written(value: Fraction) -> str:
    places = scale(value)
    digits = str(abs(value) * 10**places).zfill(places + 1)
    return "-" * (value < 0) + (f"{digits[:-places]}.{digits[-places:]}" if places else digits)


@lru_cache(128)
def numerals(number: Number, digits: int) -> tuple[Regex, bool]:
    """The language, and whether it is exact. If not, it leaves the multiples to a guard.

    Runs of digits stop at `digits`, unless the bounds or the step need more.
    """
    finite = [exact(bound) for bound, _ in (number.low, number.high) if math.isfinite(bound)]
    places = max([digits, *(scale(value) + 1 for value in finite if abs(value) > 1e-30)])
    smallest = max(number.low[0], -number.high[0], number.step or 0)
    largest = 10 ** max(digits, len(str(int(smallest))) + 2) - 1
    low, high = _whole_bounds(number, largest)
    language = _signed(Fraction(low), Fraction(high), 0)
    step, is_exact = number.step, not number.off_steps
    if not number.whole:
        least, most = _float_bounds(number)
        # Rounding to a float can spoil a multiple, but never gives a number more places than it had.
        may_spoil = step and step * 10 ** scale(step) != 1
        limit = Fraction(10) ** (_SAFE_DIGITS - scale(step)) if step and may_spoil else Fraction(largest + 1)
        places = max(places, scale(step or Fraction(1)))
        limit -= Fraction(1, 10**places)
        language = either(language, _signed(max(least, -limit), min(most, limit), places))
        if not step and is_exact:
            language = either(language, _scientific(least, most, digits))
    if step and (step != 1 or not number.whole):
        picked = multiples(number, step)
        language = both(language, picked or _ending(None, scale(step)))
        is_exact &= picked is not None
    elif number.off_steps == (1,):
        return both(language, _FRACTIONAL), True
    return language, is_exact


def _whole_bounds(number: Number, largest: int) -> tuple[int, int]:
    def least(bound: float, is_exclusive: int) -> int:
        if math.isinf(bound):
            return -largest
        # A large float is one number as written and another as stored. Validators differ, so honour both.
        value = max(exact(bound), Fraction(bound))
        return max(math.floor(value) + 1 if is_exclusive else math.ceil(value), -largest)

    return least(*number.low), -least(-number.high[0], number.high[1])


def _float_bounds(number: Number) -> tuple[Fraction, Fraction]:
    """Bounds that hold after a reader has rounded the text to a float, as 0.99999999999999999 rounds to 1."""

    def least(bound: float, is_exclusive: int) -> Fraction:
        if bound == -math.inf:
            return -_HUGE
        nearest = float(min(max(bound, -sys.float_info.max), sys.float_info.max))
        if (nearest, 0) < (bound, abs(is_exclusive)):
            nearest = math.nextafter(nearest, math.inf)
        return exact(nearest) if math.isfinite(nearest) else Fraction(10**309)

    return least(*number.low), -least(-number.high[0], number.high[1])


def decimals(low: Fraction, high: Fraction, places: int) -> Regex:
    """The numbers of a range, with no exponent and up to `places` digits after a point."""
    return either(_signed(low, high, 0), _signed(low, high, places))


def _signed(low: Fraction, high: Fraction, places: int) -> Regex:
    """Whole numbers if `places` is 0, or else numbers with a point and up to that many digits after it."""
    positive = _unsigned(max(low, Fraction(0)), high, places)
    # Minus zero is allowed with zero, since a small negative number starts that way.
    negative = _unsigned(max(-high, Fraction(0)), -low, places) if low < 0 else NOTHING
    return (
        sequence(_SIGN, positive) if negative is positive else either(positive, sequence(word("-"), negative))
    )


def _unsigned(low: Fraction, high: Fraction, places: int) -> Regex:
    unit = 10**places
    first, last = math.ceil(low * unit), math.floor(high * unit)
    if first > last:
        return NOTHING
    if not places:
        return whole_numbers(first, last)

    def part(wholes: tuple[int, int], rests: tuple[int, int]) -> Regex:
        fraction = _digits_between(str(rests[0]).zfill(places), str(rests[1]).zfill(places), may_stop=True)
        return sequence(whole_numbers(*wholes), _POINT, fraction)

    return either(*(part(*piece) for piece in split_range(first, last, unit)))


def whole_numbers(low: int, high: int) -> Regex:
    if low > high:
        return NOTHING
    if low == 0:
        return either(_ZERO, whole_numbers(1, high))
    first, last = str(low), str(high)
    if len(first) == len(last):
        return _digits_between(first, last)
    cut_low, cut_high = low != 10 ** (len(first) - 1), set(last) != {"9"}
    return either(
        _digits_between(first, "9" * len(first)) if cut_low else NOTHING,
        sequence(_digit(1), repeat(_DIGIT, len(first) - 1 + cut_low, len(last) - 1 - cut_high)),
        _digits_between("1".ljust(len(last), "0"), last) if cut_high else NOTHING,
    )


def _digits_between(low: str, high: str, *, may_stop: bool = False) -> Regex:
    """Digit strings as long as the bounds. If `may_stop`, trailing zeros may go, down to one digit."""

    def run(digit: Regex, length: int) -> Regex:
        return repeat(digit, 0 if may_stop else length, length)

    def beyond(bound: str, at: int, upward: bool) -> list[Regex]:
        """The strings that share bound[:at + 1] and lie on one side of it. Flat, since it can be long."""
        end = max(at + 1, len(bound.rstrip("0" if upward else "9")))
        choices = [sequence(word(bound[:end]), run(_DIGIT, len(bound) - end))]
        for index in range(at + 1, end):
            digit = _digit(int(bound[index]) + 1) if upward else _digit(0, int(bound[index]) - 1)
            choices.append(sequence(word(bound[:index]), digit, run(_DIGIT, len(bound) - index - 1)))
        if may_stop and not upward:
            choices.append(words(bound[:index] for index in range(at + 1, end)))
        return choices

    at = next(
        (index for index, pair in enumerate(zip(low, high, strict=True)) if pair[0] != pair[1]), len(low)
    )
    short = (
        words(low[:index] for index in range(max(1, len(low.rstrip("0"))), at + 1)) if may_stop else NOTHING
    )
    if at == len(low):
        return either(word(low), short)
    cut_low, cut_high = bool(low[at + 1 :].strip("0")), bool(high[at + 1 :].strip("9"))
    middle = _digit(int(low[at]) + cut_low, int(high[at]) - cut_high)
    return either(
        short,
        sequence(word(low[:at]), middle, run(_DIGIT, len(low) - at - 1)),
        *(beyond(low, at, True) if cut_low else ()),
        *(beyond(high, at, False) if cut_high else ()),
    )


def _scientific(low: Fraction, high: Fraction, digits: int) -> Regex:
    """Numbers with an exponent, and one digit before the point unless the range is unbounded."""
    tiny = Fraction(1, 10**323)
    if (low, high) == (-_HUGE, _HUGE):
        fraction = optional(sequence(_POINT, repeat(_DIGIT, 1, digits)))
        near = sequence(whole_numbers(0, 10**9 - 1), fraction, _exponents(-299, 299))
        return sequence(_SIGN, either(near, sequence(_digit(1), fraction, _exponents(-323, 307))))
    negative = sequence(word("-"), _magnitudes(max(-high, tiny), -low, digits))
    return either(_magnitudes(max(low, tiny), high, digits), negative)


@lru_cache(256)
def _magnitudes(low: Fraction, high: Fraction, places: int) -> Regex:
    if low > high:
        return NOTHING
    first, last = (len(str(math.floor(bound * 10**400))) - 401 for bound in (low, high))
    ten = 10 - Fraction(1, 10**places)

    def part(start: int, end: int) -> Regex:
        bounds = max(low / Fraction(10) ** start, Fraction(1)), min(high / Fraction(10) ** end, ten)
        return sequence(either(_unsigned(*bounds, 0), _unsigned(*bounds, places)), _exponents(start, end))

    return either(part(first, first), part(first + 1, last - 1), part(last, last))


def _exponents(low: int, high: int) -> Regex:
    negative = sequence(word("-"), optional(_ZERO), whole_numbers(max(-high, 0), -low))
    positive = sequence(optional(word("+")), optional(_ZERO), whole_numbers(max(low, 0), high))
    return sequence(_E, either(negative, positive))


def _ending(fractions: list[str] | None, places: int) -> Regex:
    """Any whole part, then one of `fractions`, or if None up to `places` digits, then zeros."""
    digits = repeat(_DIGIT, 0, places) if fractions is None else words(fractions)
    return sequence(_SIGN, repeat(_DIGIT), optional(sequence(_POINT, digits, repeat(_ZERO))))


def multiples(number: Number, step: Fraction) -> Regex | None:
    """A language that picks the multiples out of all numerals, where the digits alone can tell."""
    places, zeros = scale(step), optional(sequence(_POINT, repeat(_ZERO)))
    if step * 10**places == 1:
        return _ending(None, places)
    if step.numerator == 1 and step.denominator <= _MOST_LISTED:
        return _ending([written(step * count)[2:] for count in range(step.denominator)], places)
    width = next((width for width in range(24) if 10**width % step == 0), None)
    if not places and width is not None and 10**width / step <= _MOST_LISTED:
        lasts = [str(value) for value in range(0, 10**width, int(step))]
        padded = sequence(repeat(_DIGIT, 1), words(last.zfill(width) for last in lasts))
        return sequence(_SIGN, either(words(lasts), padded), zeros)
    if number.high[0] - number.low[0] <= step * _MOST_LISTED:
        counts = range(math.ceil(exact(number.low[0]) / step), math.floor(exact(number.high[0]) / step) + 1)
        listed = [written(count * step) for count in counts]
        pointed = sequence(words(text for text in listed if "." in text), repeat(_ZERO))
        return either(pointed, sequence(words(text for text in listed if "." not in text), zeros))
    return None


# Numbers that are still not whole after rounding to a float.
_FRACTIONAL = sequence(
    _SIGN,
    either(
        *(
            sequence(
                repeat(_DIGIT, 1, whole),
                _POINT,
                repeat(_DIGIT, 0, _SAFE_DIGITS - 1 - whole),
                _digit(1),
                repeat(_ZERO),
            )
            for whole in (1, 4, 9, 13)
        ),
        sequence(
            repeat(_DIGIT, 1, 9),
            _POINT,
            both(repeat(_DIGIT, 6, 6), complement(words(["000000", "999999"]))),
            repeat(_DIGIT),
        ),
    ),
    EMPTY,
)
