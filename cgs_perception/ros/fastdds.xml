<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for large images, and for a node that may be killed. It chooses no interface. See docs/vehicle.md. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_buffers</transport_id>
        <type>UDPv4</type>
        <!-- The kernel grants at most net.core.rmem_max. -->
        <receiveBufferSize>33554432</receiveBufferSize>
        <maxInitialPeersRange>32</maxInitialPeersRange>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_images" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_buffers</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
        <!-- Receive by UDP alone. A reader that is killed keeps its hold on the camera's shared memory. -->
        <defaultUnicastLocatorList>
          <locator><udpv4/></locator>
        </defaultUnicastLocatorList>
        <builtin>
          <!-- A camera stops waiting for a dead reader after this long, in place of 20 s. -->
          <discovery_config>
            <leaseDuration><sec>2</sec></leaseDuration>
            <leaseAnnouncement><sec>0</sec><nanosec>250000000</nanosec></leaseAnnouncement>
          </discovery_config>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
