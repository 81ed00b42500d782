"""`explore`: the designs worth having for a model."""

from bnn2pga.flow.explore import design_points
from bnn2pga.options import verb
from bnn2pga.options.explore import ExploreOptions
from bnn2pga.results.exploration import Explored
from bnn2pga.targets import FAMILIES

from .reading import load


@verb(ExploreOptions)
def explore(options: ExploreOptions) -> Explored:
    """Estimate a model's designs, from the fastest to the smallest. It writes nothing."""
    network = load(options).network
    routable = [name for name, family in FAMILIES.items() if family.devices]
    targets = [options.target] if options.target else routable
    return Explored([point for target in targets for point in design_points(network, target)])
