import pytest

from bench import fashion
from pyml import MLPClassifier


@pytest.mark.skipif(not fashion.FOLDER.exists(), reason=f"needs: {fashion.HOW_TO_FETCH}")
@pytest.mark.parametrize("seed", range(3))
def test_fashion_mnist_from_raw_pixels(seed):
    model = MLPClassifier(
        (256, 256), batch_size=128, max_iter=10, learning_rate="cosine", dropout=0.1
    )
    model.set_params(random_state=seed).fit(*fashion.read("train"))
    accuracy = model.score(*fashion.read("t10k"))
    print(f"test accuracy {accuracy}")
    assert accuracy >= 0.885
