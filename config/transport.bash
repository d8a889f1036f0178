# Source this in the shells of the camera driver and of the node. It keeps a DDS profile that is already set.
cgs_config=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# The profile's own UDP transport would listen beyond the loopback interface.
if [ "${ROS_LOCALHOST_ONLY:-0}" != 1 ] && [ -z "${FASTDDS_DEFAULT_PROFILES_FILE:-}" ]; then
  export FASTRTPS_DEFAULT_PROFILES_FILE=${FASTRTPS_DEFAULT_PROFILES_FILE:-$cgs_config/fastdds.xml}
fi
export CYCLONEDDS_URI=${CYCLONEDDS_URI:-file://$cgs_config/cyclonedds.xml}

# glibc keeps a frame's buffers for the next, where it would hand them back to the kernel.
export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456
unset cgs_config
