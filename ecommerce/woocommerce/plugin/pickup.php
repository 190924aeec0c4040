<?php
// Offers a pickup at each store, beside the shop's own ways of shipping, in both checkouts.

namespace Tiendas;

use Automattic\WooCommerce\StoreApi\Utilities\LocalPickupUtils;

defined('ABSPATH') || exit;

const PICKUP = 'tiendas_pickup';
const STORE = '_tiendas_store';

function has_linked_product(array $package): bool
{
    return (bool) array_filter($package['contents'], fn ($line) => link_of($line['data']) !== '');
}

class Pickup extends \WC_Shipping_Method
{
    public function __construct()
    {
        parent::__construct();
        $this->id = PICKUP;
        $this->title = $this->method_title = __('Pickup at a store', 'tiendas');
        $this->supports = ['local-pickup'];
        $this->enabled = get_option('tiendas_stores') ? 'yes' : 'no';
    }

    public function is_available($package)
    {
        return has_linked_product($package);
    }

    public function calculate_shipping($package = [])
    {
        foreach (get_option('tiendas_stores', []) as $store) {
            $this->add_rate([
                'id' => PICKUP . ':store' . $store['id'],
                /* translators: a store's name */
                'label' => sprintf(__('Pickup at %s', 'tiendas'), esc_html($store['name'])),
                'package' => $package,
                'meta_data' => ['pickup_location' => esc_html($store['name']), STORE => (string) $store['id']],
            ]);
        }
    }
}

add_action('woocommerce_load_shipping_methods', fn () => WC()->shipping()->register_shipping_method(new Pickup()));
add_filter('woocommerce_local_pickup_methods', fn ($all) => array_merge($all, [PICKUP]));

// Any other pickup names no store, so the goods could wait at one while the customer goes to another.
add_filter('woocommerce_package_rates', fn ($rates, $package) => array_filter(
    $rates,
    fn ($rate) => $rate->get_method_id() === PICKUP
        || !LocalPickupUtils::is_local_pickup_method($rate->get_method_id())
        || !has_linked_product($package)
), 10, 2);

function set_stores(array $stores): void
{
    if (!update_option('tiendas_stores', $stores)) {
        return;
    }
    \WC_Cache_Helper::get_transient_version('shipping', true);
    // This gives the block checkout its choice of Ship or Pickup.
    if (!get_option('pickup_location_pickup_locations')) {
        $settings = LocalPickupUtils::get_local_pickup_settings('edit');
        update_option('woocommerce_pickup_location_settings', ['enabled' => 'yes'] + $settings);
    }
}
