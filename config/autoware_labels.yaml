# A class of the bundle, and its label in Autoware: UNKNOWN, CAR, TRUCK, BUS, TRAILER, MOTORCYCLE, BICYCLE,
# PEDESTRIAN, ANIMAL or HAZARD. IGNORE leaves a class out. Anything else on the ground goes out as UNKNOWN.
person: PEDESTRIAN
bicycle: BICYCLE
motorcycle: MOTORCYCLE
car: CAR
truck: TRUCK
bus: BUS
