import random
from collections import Counter

from schemadecode.documents.document import written
from schemadecode.documents.layout.marks import Placed, Rect
from schemadecode.documents.layout.pages import Pages


def test_layout_loses_no_word_wherever_words_and_rules_lie():
    for seed in range(100):
        draws, pages, blocks, texts = random.Random(seed), Pages(), [], []
        for _ in range(2):
            words, rules = [], []
            for at in range(draws.randint(1, 60)):
                x, y, height = (
                    30 * draws.randint(0, 9) + draws.choice([0, 0, 7]),
                    6 * draws.randint(0, 30),
                    draws.choice([10, 10, 12]),
                )
                texts.append(draws.choice([f"word{at}x", f"{at}.50"]))
                words.append(
                    Placed(
                        texts[-1],
                        left=x,
                        top=y,
                        right=x + draws.choice([9, 20, 70]),
                        bottom=y + height,
                        has_space=True,
                    )
                )
            for _ in range(draws.choice([0, 4, 14])):
                x, y, length = (
                    30 * draws.randint(0, 5) - 2,
                    24 * draws.randint(0, 4) - 1,
                    draws.choice([48, 120, 300]),
                )
                rules.append(draws.choice([Rect(x, y, x + length, y), Rect(x, y, x, y + length)]))
            pages.turn()
            blocks += pages.blocks(words, rules)
        found = written(blocks).text.translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", "0123456789" * 2))
        assert all(found.count(text) >= count for text, count in Counter(texts).items()), seed
