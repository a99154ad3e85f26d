"""Synthetic speech with aligned phones, from the eSpeak synthesiser built into Praat."""

from itertools import product
from pathlib import Path

VOICES = ("Female1", "Male1", "Male3")
LANGUAGES = {
    "English": (
        "English (Great Britain)",
        "The cook put good food on a blue stool, and two rude pupils took a look.",
        "Her first bird perched on a dark barn, far from the large church yard.",
        "Ten red hens met a fat black cat that had a nap in the shed.",
        "We saw four tall horses sleep by three green trees near the wall.",
        "A hot pot of stock was on top, but the young duck jumped up in the mud.",
        "My kind wife made five plain cakes, so Joe drove home late in the snow.",
    ),
    "German": (
        "German",
        "Der müde Schüler übt früh und hört schöne Töne von der Flöte.",
        "Am Abend kam der Vater mit warmem Tee und sah den leeren See.",
        "Unser Hund sucht unter dem Stuhl nach Kuchen, Butter und Nudeln.",
        "Im Sommer holt Otto oft rote Rosen, Obst und Brot vom großen Hof.",
        "Sieben Kinder spielen still mit vielen kleinen weißen Steinen.",
        "Fünf Gäste essen sechs Äpfel, und zwölf Köche müssen Nüsse kaufen.",
        "Zwei böse Männer können nie gut backen.",
    ),
    "French": (
        "French (France)",
        "Le petit garçon mange du pain blanc dans le grand jardin.",
        "Nous trouvons toujours douze poules rousses sous le pont.",
        "Deux vieux pêcheurs heureux veulent un peu de beurre et des fleurs.",
        "Une lune pure illumine la rue du sud chaque nuit en été.",
        "Mon frère aime la belle mer, le beau bateau jaune et le port.",
        "Cinq lapins sont cachés au fond de notre école ce matin.",
    ),
}


def speak(language: str, corpus: Path) -> None:
    """Write each sentence in each voice as audio and a TextGrid, one folder a voice."""
    from parselmouth.praat import call

    name, *sentences = LANGUAGES[language]
    for voice, (number, sentence) in product(VOICES, enumerate(sentences)):
        synthesiser = call("Create SpeechSynthesizer", name, voice)
        call(synthesiser, "Speech output settings", 16_000, 0.01, 1.0, 1.0, 175, "IPA")
        grid, sound = call(synthesiser, "To Sound", sentence, "yes")
        stem = corpus / voice / f"synthetic-{number}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        sound.scale_peak(0.9)
        sound.save(f"{stem}.wav", "WAV")
        grid.save(f"{stem}.TextGrid")
