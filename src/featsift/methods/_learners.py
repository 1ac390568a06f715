from featsift.methods.auto.method import Auto
from featsift.methods.autoencoder import Autoencoder
from featsift.methods.linear_svc import LinearSvc
from featsift.methods.maxent import Maxent
from featsift.methods.neural import Neural

Learners = LinearSvc | Maxent | Neural | Auto | Autoencoder
