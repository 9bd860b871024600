from studies.models.datasets import *  # noqa: F403
from studies.models.design import *  # noqa: F403
from studies.models.jobs import *  # noqa: F403
from studies.models.participation import *  # noqa: F403
from studies.models.recruiting import *  # noqa: F403
from studies.models.scoring import *  # noqa: F403
from studies.models.study import *  # noqa: F403
from studies.models.teams import *  # noqa: F403
