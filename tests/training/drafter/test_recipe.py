from boltvoice.models.shapes import BOLT, BOLT_DRAFTER
from boltvoice.training.drafter.recipe import Target, drafter_shapes, usual_recipe


def test_bolt_gets_the_shape_of_its_published_drafter():
    target = Target(BOLT.layers, BOLT.width, BOLT.vocabulary, mask_token=4)
    recipe = usual_recipe(target)
    assert drafter_shapes(target, recipe.layers) == BOLT_DRAFTER
    assert (recipe.block, recipe.window) == (8, 1024)


def test_any_target_gets_taps_that_llama_cpp_offers_and_whole_groups_of_heads():
    for layers in range(2, 50):
        for width in (32, 576, 960, 2048, 4096):
            target = Target(layers, width, 1000, mask_token=4)
            shapes = drafter_shapes(target, usual_recipe(target).layers)
            assert list(shapes.taps) == sorted(set(shapes.taps) & set(range(layers - 1)))
            assert shapes.dense.heads % shapes.dense.kv_heads == 0 and 2 <= shapes.dense.layers <= 5
