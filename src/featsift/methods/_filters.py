from featsift.methods.chi2 import Chi2
from featsift.methods.drift import Drift
from featsift.methods.duplicates import Duplicates
from featsift.methods.knockoffs import Knockoffs
from featsift.methods.missing import Missing
from featsift.methods.mrmr import Jmi, Mrmr
from featsift.methods.mutual_info import MutualInfo
from featsift.methods.spearman import Spearman
from featsift.methods.stability import Stability
from featsift.methods.vif import Vif
from featsift.methods.vote import Vote

Filters = Missing | Duplicates | Vif | Spearman | Chi2 | MutualInfo | Mrmr | Jmi | Drift | Stability | Knockoffs | Vote
