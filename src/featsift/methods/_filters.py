from featsift.methods.mrmr import Jmi, Mrmr
from featsift.methods.mutual_info import MutualInfo

Filters = MutualInfo | Mrmr | Jmi
