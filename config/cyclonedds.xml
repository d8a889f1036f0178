<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS for large images. It chooses no interface. Raise net.core.rmem_max first: see docs/vehicle.md. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <MaxMessageSize>65500B</MaxMessageSize>
    </General>
    <Internal>
      <!-- Asked for, not required: with `min`, a node would not start where the kernel allows less. -->
      <SocketReceiveBufferSize max="32MiB"/>
      <Watermarks>
        <WhcHigh>8MiB</WhcHigh>
      </Watermarks>
    </Internal>
  </Domain>
</CycloneDDS>
