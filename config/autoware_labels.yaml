# A class of the bundle, and its label in Autoware: UNKNOWN, CAR, TRUCK, BUS, TRAILER, MOTORCYCLE, BICYCLE or
# PEDESTRIAN. IGNORE leaves a class out. Anything on the ground that is not listed goes out as UNKNOWN.
person: PEDESTRIAN
bicycle: BICYCLE
motorcycle: MOTORCYCLE
car: CAR
truck: TRUCK
bus: BUS
