import pytest
from pages import ROOT, blocks_of, run_blocks

pytestmark = pytest.mark.frameworks


def test_the_examples_of_the_ray_page_run(cluster, tmp_path):
    run_blocks(blocks_of(ROOT / "docs/ray.md"), tmp_path)
